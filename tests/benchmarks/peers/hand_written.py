"""The service that a team would write by hand, at its best. It serves ./models/*/model.joblib."""

import io
from pathlib import Path

import joblib
import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel

app = FastAPI()
scalers = {path.parent.name: joblib.load(path) for path in Path("models").glob("*/model.joblib")}


class Rows(BaseModel):
    dataset_id: str
    data: list[list[float]]


@app.post("/transform")
async def transform(rows: Rows) -> Rows:
    scaled = scalers[rows.dataset_id].transform(np.array(rows.data), copy=False)
    return Rows.model_construct(dataset_id=rows.dataset_id, data=scaled.tolist())


@app.post("/transform/npy")
async def transform_npy(dataset_id: str, request: Request) -> Response:
    values = np.load(io.BytesIO(await request.body()))
    np.save(answer := io.BytesIO(), scalers[dataset_id].transform(values, copy=False))
    return Response(answer.getbuffer(), media_type="application/x-npy")


@app.get("/ready")
async def ready() -> bool:
    return True
