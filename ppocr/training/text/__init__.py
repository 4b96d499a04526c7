"""Text as a recogniser sees it: one normal form, the reading direction, and the dictionary."""
