# A sketch with no sketch.yaml of its own takes the nearest one above it, so this file serves them all.
profiles:
  uno:
    fqbn: arduino:avr:uno
    platforms:
      - platform: arduino:avr (1.8.6)
  leonardo:
    fqbn: arduino:avr:leonardo
    platforms:
      - platform: arduino:avr (1.8.6)
default_profile: uno
