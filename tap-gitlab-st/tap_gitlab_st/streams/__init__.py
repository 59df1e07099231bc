"""The built-in streams. `declarations` lists them; the other modules say how they are read."""
