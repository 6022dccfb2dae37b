"""A pool that is terminated without close(). Prints each worker's pid and CPU time."""

import json
import multiprocessing
import os
import sys

from burn import burn


def work(_):
    return os.getpid(), burn(0.25)


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(json.dumps(pool.map(work, range(4), chunksize=1)))
