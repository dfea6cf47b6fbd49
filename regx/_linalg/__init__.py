"""The factorisation, and what can be solved from it. The careful routes all live here."""
