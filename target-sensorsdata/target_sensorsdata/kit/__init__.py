"""What both plugins need: settings, job files, HTTP, secrets and the command.

A shared third package would break `pip install` of one plugin, so each carries this
folder. Edit the tap's copy and run `make kit`; a test keeps the two equal.
"""
