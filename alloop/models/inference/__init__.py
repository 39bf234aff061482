"""Running a frozen encoder fast."""
