# The "board" is a file. Its address is its path, with or without lab:// before it.
cp --remove-destination "$1" "${2#lab://}"
