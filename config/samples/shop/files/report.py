"""Prints the longest that the queue gets in ten samples."""

import json
import os
import time
from urllib.request import urlopen

longest = 0
for _ in range(10):
    with urlopen(f"http://{os.environ['API_HOST']}/status", timeout=60) as answer:
        longest = max(longest, json.load(answer)["queued"])
    time.sleep(0.05)
print(f"at most {longest} orders were waiting")
