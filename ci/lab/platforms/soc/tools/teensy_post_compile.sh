# Logs each build at which the loader is pointed.
echo "$1" >> "$LAB_DIR/loader.log"
