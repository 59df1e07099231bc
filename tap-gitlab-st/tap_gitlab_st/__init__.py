"""Singer tap for GitLab's REST API."""
