# A host core compiles the sketch into a program for this computer. This one exists only in the offline toolchain.
profiles:
  host:
    fqbn: lab:host:host
    port: socket://localhost
    platforms:
      - platform: lab:host (1.0.0)
        platform_index_url: https://boards.example.test/package_lab_index.json
