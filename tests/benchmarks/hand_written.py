"""The service that a team would write by hand, at its best. It serves ./*.joblib."""

from pathlib import Path

import joblib
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
scalers = {path.stem: joblib.load(path) for path in Path().glob("*.joblib")}


class Rows(BaseModel):
    dataset_id: str
    data: list[list[float]]


@app.post("/transform")
async def transform(rows: Rows) -> Rows:
    scaled = scalers[rows.dataset_id].transform(np.array(rows.data), copy=False)
    return Rows.model_construct(dataset_id=rows.dataset_id, data=scaled.tolist())


@app.get("/ready")
async def ready() -> bool:
    return True
