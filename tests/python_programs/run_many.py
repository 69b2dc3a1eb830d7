"""run_many.py PROGRAM FOLDER FIRST COUNT: runs copies of PROGRAM, each with its own build ID, and deletes them."""
import os
import pathlib
import sys

KEPT = 200

image, folder = pathlib.Path(sys.argv[1]).read_bytes(), sys.argv[2]
first, count = int(sys.argv[3]), int(sys.argv[4])
at = image.index(b"\x03\0\0\0GNU\0") + 8
for number in range(first, first + count):
    path = f"{folder}/app{number}"
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o755)
    os.write(fd, image[:at] + number.to_bytes(4, "big") + image[at + 4:])
    os.close(fd)
    assert os.waitpid(os.posix_spawn(path, [path], {}), 0)[1] == 0
    if number - first >= KEPT:
        os.unlink(f"{folder}/app{number - KEPT}")
