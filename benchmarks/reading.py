"""python -m benchmarks.reading FOLDER: how well pictures are read, by us and by RapidOCR.

FOLDER has a subfolder for each kind of picture. A file's name starts with its digits in reading
order, and with a letter if it has none. Sorted by name, the first, third and so on of each
subfolder are for tuning, and the others for reporting.
"""

import json
import re
import subprocess
import time
from pathlib import Path

from absl import app, flags

import tf_lenet
from tf_lenet.pictures.files import list_pictures
from tf_lenet.reading.predict import predict
from tf_lenet.text_tables import table

HALVES = {"tuning": slice(0, None, 2), "reporting": slice(1, None, 2), "both": slice(None)}
PEER_SURE = 0.9  # RapidOCR's own confidence.

HALF = flags.DEFINE_enum("half", "reporting", HALVES, "Which pictures of each subfolder.")
CHECKPOINT = flags.DEFINE_string("checkpoint", "pretrained", "The model that names the digits.")
OCR_PYTHON = flags.DEFINE_string("ocr_python", None, "A Python with rapidocr and onnxruntime.")

Answer = tuple[str, bool]  # The text, and whether it is sure.


def ours(model: tf_lenet.Model, files: list[Path]) -> tuple[list[Answer], float]:
    start = time.perf_counter()
    readings = list(predict(model.engine, model.data, files))
    answers = [("", False) if r.error else (r.text, r.sure) for r in readings]
    return answers, time.perf_counter() - start


def peer(way: str, files: list[Path]) -> tuple[list[Answer], float]:
    command = [OCR_PYTHON.value, str(Path(__file__).with_name("rapid_ocr.py")), way, *files]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    # A reading with no digit in it is a refusal, as ours is.
    return [
        (text, score >= PEER_SURE and bool(digits(text))) for text, score in result["answers"]
    ], result["seconds"]


def digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def scores(files: list[Path], answers: list[Answer], seconds: float) -> list[str]:
    truths = [digits(re.split(r"[^0-9]", file.name)[0]) for file in files]
    right = [digits(text) == truth for (text, _), truth in zip(answers, truths, strict=True)]
    sure = [is_sure for _, is_sure in answers]
    wrongly_sure = [is_sure and not ok for is_sure, ok in zip(sure, right, strict=True)]
    shares = [f"{sum(each)} ({sum(each) / len(files):.1%})" for each in (right, sure, wrongly_sure)]
    return [str(len(files)), *shares, f"{1000 * seconds / len(files):.0f}"]


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        raise app.UsageError("Give one folder.")
    model, rows = tf_lenet.load(CHECKPOINT.value, device="cpu", configure=True), []
    top = Path(arguments[1])
    for folder in sorted(path for path in top.iterdir() if path.is_dir()) or [top]:
        files = sorted(list_pictures([folder]))[HALVES[HALF.value]]
        ours(model, files[:1])  # The peer is warmed up too.
        rows.append([folder.name, "tf-lenet", *scores(files, *ours(model, files))])
        for way in ("page", "line") if OCR_PYTHON.value else ():
            rows.append(["", f"RapidOCR, as a {way}", *scores(files, *peer(way, files))])
    header = [
        "Pictures",
        "Reader",
        "Files",
        "All digits right",
        "Sure",
        "Sure but wrong",
        "ms each",
    ]
    print(table(header, rows, left=2))


if __name__ == "__main__":
    app.run(main)
