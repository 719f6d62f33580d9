# Logs an upload, and leaves a copy of the image beside it, as ESP32's uploader does.
echo "begin ${1##*/}" >> "$LAB_DIR/uploads.log"
while [ -e "$LAB_DIR/hold-uploads" ]; do sleep 0.05; done
cp "$1.bin" "$1_flashed.bin"
echo "end ${1##*/}" >> "$LAB_DIR/uploads.log"
