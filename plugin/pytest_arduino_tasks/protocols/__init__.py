"""What firmware says to a test: Unity, ArduTest and crash reports."""
