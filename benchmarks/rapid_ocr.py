"""The peer of reading.py. As a `page` it first finds the text; as a `line` it reads all as one."""

import json
import sys
import time

from rapidocr import RapidOCR

if __name__ == "__main__":
    way, *files = sys.argv[1:]
    engine = RapidOCR()

    def read(file: str) -> tuple[str, float]:
        result = engine(file, use_det=way == "page", use_cls=False, use_rec=True)
        texts, scores = (getattr(result, key, None) or () for key in ("txts", "scores"))
        return "\n".join(texts), float(min(scores, default=0))

    read(files[0])
    start = time.perf_counter()
    answers = list(map(read, files))
    print(json.dumps({"answers": answers, "seconds": time.perf_counter() - start}))
