"""What all estimators share. Other packages reach inside one through `access` alone."""
