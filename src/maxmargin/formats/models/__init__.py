"""Model files. Foreign label orders and signs live only here."""
