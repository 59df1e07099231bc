"""Streams for any URL, described with the options of SeaTunnel's GitLab source."""
