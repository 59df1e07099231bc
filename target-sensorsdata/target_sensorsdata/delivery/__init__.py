"""Gets records to their destination, each event once. Nothing here knows of Singer."""
