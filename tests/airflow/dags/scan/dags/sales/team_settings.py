"""Another team has a module of this name too."""

SCHEMA = "sales"
