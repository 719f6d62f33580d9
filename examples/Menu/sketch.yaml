profiles:
  uno:
    fqbn: arduino:avr:uno
    platforms:
      - platform: arduino:avr (1.8.6)
    libraries:
      - dir: ../../arduino_tasks/device/TestMenu  # `python -m arduino_tasks library FOLDER` copies it for you.
