"""The register's peer: one plain SQLite table under FastAPI, loaded and exported with pandas.

It has no encryption, accounts, audit log, validation, duplicate check or risk model, and one crude screening rule.
Usage: plain_clinic.py load|export|copy|serve SOURCE DESTINATION. For `serve`, DESTINATION is a port.
"""

import sqlite3
import sys
from contextlib import closing

SELECT_LIST_ITEMS = 'SELECT rowid AS id, Name, "Record number", Phone, referred, due FROM patients'


def open_database(database_path):
    database = sqlite3.connect(database_path, isolation_level=None, check_same_thread=False)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    return database


def import_spreadsheet(spreadsheet_path, database_path):
    import pandas as pd

    table = pd.read_csv(spreadsheet_path)
    is_negative = (table["HPV"] == "negative") | (table["Biopsy"] == "negative")
    table["referred"] = (table["HPV"] == "positive") & ~is_negative & table["Treatment date"].isna()
    recall_interval = pd.to_timedelta(is_negative * 5 * 365, unit="D")
    table["due"] = (pd.to_datetime(table["Date"]) + recall_interval).dt.strftime("%Y-%m-%d")
    with closing(sqlite3.connect(database_path)) as database:
        table.to_sql("patients", database, index=False, if_exists="append")
        database.execute("CREATE INDEX IF NOT EXISTS queue ON patients (referred DESC, due)")


def export_cohort(database_path, output_path):
    import pandas as pd

    with closing(open_database(database_path)) as database:
        table = pd.read_sql("SELECT * FROM patients", database)
    identifying_columns = ["Name", "Record number", "Phone", "Date", "Biopsy date", "Treatment date", "due"]
    table.drop(columns=identifying_columns).sample(frac=1).to_csv(output_path, index=False)


def copy_database(database_path, output_path):
    with (
        closing(open_database(database_path)) as database,
        closing(sqlite3.connect(output_path)) as destination,
    ):
        database.backup(destination)


def run_server(database_path, port):
    import uvicorn
    from fastapi import FastAPI

    app, database = FastAPI(), open_database(database_path)
    database.row_factory = sqlite3.Row

    def fetch_rows(query, *parameters):
        return list(map(dict, database.execute(query, parameters)))

    def read_queue(date_offset, limit):
        where_clause = "WHERE referred OR due <= date('now', ?)"
        return {
            "items": fetch_rows(
                f"{SELECT_LIST_ITEMS} {where_clause} ORDER BY referred DESC, due LIMIT ?", date_offset, limit
            ),
            "groups": fetch_rows(
                f"SELECT referred, count(*) FROM patients {where_clause} GROUP BY referred", date_offset
            ),
        }

    @app.get("/api/v1/worklist")
    def get_worklist(slots: int = 20):
        return read_queue("+0 days", slots)

    @app.get("/api/v1/recalls")
    def get_recalls():
        return read_queue("+30 days", 50)

    @app.post("/api/v1/patients/search")
    def search_patients(body: dict):
        return {
            "items": fetch_rows(
                f"{SELECT_LIST_ITEMS} WHERE Name LIKE ? ORDER BY Name LIMIT 20", f"%{body['text']}%"
            )
        }

    @app.get("/api/v1/dashboard")
    def get_dashboard():
        return fetch_rows(
            """SELECT count(*) AS patients, count(HPV), sum(HPV = 'positive'), count("Treatment date"),
            sum(due < date('now', '-30 days')), sum(referred AND due < date('now', '-180 days')) FROM patients"""
        )[0]

    @app.get("/api/v1/patients/{patient_id}")
    def get_patient(patient_id: int):
        return fetch_rows("SELECT * FROM patients WHERE rowid = ?", patient_id)[0]

    @app.post("/api/v1/patients/{patient_id}/results")
    def record_result(patient_id: int, body: dict):
        update = """UPDATE patients SET "Treatment date" = ?, referred = 0, due = date('now', '+1 year')"""
        return fetch_rows(f"{update} WHERE rowid = ? RETURNING *", body["date"], patient_id)[0]

    @app.post("/api/v1/assessments")
    def create_assessment(body: dict):
        insert = "INSERT INTO patients (Name, age, referred, due) VALUES (?, ?, 0, date('now')) RETURNING *"
        return fetch_rows(insert, body["patient"]["name"], body["answers"]["age"])[0]

    uvicorn.run(app, port=int(port), log_level="error")


if __name__ == "__main__":
    commands = {
        "load": import_spreadsheet,
        "export": export_cohort,
        "copy": copy_database,
        "serve": run_server,
    }
    commands[sys.argv[1]](*sys.argv[2:])
