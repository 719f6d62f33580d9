// The core of the stand-ins.
