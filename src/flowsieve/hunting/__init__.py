"""What each host did over hours, and which of it is worth a look."""
