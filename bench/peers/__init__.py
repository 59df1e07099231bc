"""What a user would write without these plugins."""
