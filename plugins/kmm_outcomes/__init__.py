"""Binary and time-to-event outcomes."""
