"""The policy interface, policy files, and the names and modifiers by which policies are found."""
