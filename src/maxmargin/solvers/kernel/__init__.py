"""The kernel machines' dual: all the rows, a chunk of them, a block of that."""
