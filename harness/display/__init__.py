"""Tables and figures. Whatever text they are given stays text."""
