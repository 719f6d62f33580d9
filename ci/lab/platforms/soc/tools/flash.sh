# The "port" is a file, which gets all the parts of the image.
set -e
port=$1
shift
cat "$@" > "$port"
