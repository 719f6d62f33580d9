"""The conversations that a test holds with firmware: Unity's test menu and ArduTest."""
