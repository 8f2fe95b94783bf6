"""The report's five questions, one module each. `answer` gives what its template puts in words."""
