"""Section 4.6 of Ijaz, Attique and Son (2020): a REST API over a random forest on ten inputs.

Usage: paper_server.py TRAINING.npz PORT. It does not import cervirisk, which would inflate its memory use.
"""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from sklearn.ensemble import RandomForestClassifier

training = np.load(sys.argv[1])
input_names = training["inputs"].tolist()
forest = RandomForestClassifier(random_state=0).fit(training["answers"], training["outcome"])
app = FastAPI()


@app.post("/api/v1/risk")
async def predict_risk(body: dict[str, dict[str, float]]) -> dict[str, float]:
    return {"risk": forest.predict_proba([[body["answers"][name] for name in input_names]])[0, 1]}


uvicorn.run(app, port=int(sys.argv[2]), log_level="error")
