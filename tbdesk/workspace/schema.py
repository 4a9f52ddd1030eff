"""The workspace's tables. The schema version is the number of migrations run; a released one never changes."""

APPLICATION_ID = 0x54424453
_RECORD_TABLES = ("people", "visits", "filings", "tests", "decisions", "endings", "pairs")

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # Where each study was seen. Paths are bytes, since a file name need not be valid text.
        """CREATE TABLE sources (
            id INTEGER PRIMARY KEY AUTOINCREMENT, study_id TEXT NOT NULL,
            path BLOB NOT NULL, series TEXT NOT NULL, kind TEXT NOT NULL, files TEXT NOT NULL,
            fingerprint TEXT NOT NULL, problem TEXT NOT NULL,
            modality TEXT NOT NULL, patient_id TEXT NOT NULL, name TEXT NOT NULL, birth_date TEXT NOT NULL,
            sex TEXT NOT NULL, age REAL, date TEXT NOT NULL, description TEXT NOT NULL,
            UNIQUE (study_id, path, series))""",
        # The models' output.
        """CREATE TABLE results (
            id INTEGER PRIMARY KEY AUTOINCREMENT, study_id TEXT NOT NULL, models TEXT NOT NULL, inputs TEXT NOT NULL,
            outcome INTEGER NOT NULL, score REAL, may_pass INTEGER NOT NULL, result TEXT NOT NULL, made TEXT NOT NULL,
            UNIQUE (study_id, models))""",
        """CREATE TABLE overlays (
            study_id TEXT NOT NULL, models TEXT NOT NULL, geometry TEXT NOT NULL, lungs BLOB NOT NULL,
            heatmap BLOB NOT NULL, PRIMARY KEY (study_id, models))""",
        # People's.
        """CREATE TABLE annotations (
            study_id TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (study_id, field)) WITHOUT ROWID""",
        """CREATE TABLE edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT, study_id TEXT NOT NULL, field TEXT NOT NULL,
            old TEXT NOT NULL, new TEXT NOT NULL, reader TEXT NOT NULL, made TEXT NOT NULL)""",
        "CREATE INDEX edits_of_study ON edits (study_id)",
        """CREATE TABLE masks (
            study_id TEXT NOT NULL, hash TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (study_id, hash))""",
    ),
    (
        # A result's own time changes when it is made again.
        "CREATE TABLE first_screened (study_id TEXT PRIMARY KEY, made TEXT NOT NULL) WITHOUT ROWID",
        "INSERT INTO first_screened SELECT study_id, min(made) FROM results GROUP BY study_id",
        # The outcome that the PACS was told, or none while the result waits.
        "CREATE TABLE deliveries (study_id TEXT PRIMARY KEY, outcome INTEGER) WITHOUT ROWID",
    ),
    (
        *(
            f"ALTER TABLE sources ADD COLUMN {name} TEXT NOT NULL DEFAULT ''"
            for name in ("issuer", "study_uid", "instance_uid", "accession", "view", "machine", "members", "image_key")
        ),
        # Each file's header is read again, for the new columns, when its folder is next listed.
        "UPDATE sources SET fingerprint = ''",
        # Whether the study was drawn at random for a test.
        "ALTER TABLE first_screened ADD COLUMN spot_check INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE calibrations (
            id INTEGER PRIMARY KEY AUTOINCREMENT, model_hash TEXT NOT NULL, machine TEXT, thresholds TEXT NOT NULL,
            bands TEXT NOT NULL, basis TEXT NOT NULL DEFAULT '{}', reader TEXT NOT NULL, made TEXT NOT NULL,
            undone_by TEXT NOT NULL DEFAULT '', undone TEXT NOT NULL DEFAULT '')""",
        """INSERT INTO calibrations (model_hash, thresholds, bands, reader, made)
            SELECT substr(settings.name, 12), entry.value -> 0, entry.value -> 1, entry.value ->> 2, entry.value ->> 3
            FROM settings, json_each(settings.value) AS entry WHERE settings.name LIKE 'thresholds:%'
            ORDER BY entry.value ->> 3, entry.key""",
        "DELETE FROM settings WHERE name LIKE 'thresholds:%'",
        # Each version of a result that was written as DICOM.
        """CREATE TABLE revisions (
            study_id TEXT NOT NULL, number INTEGER NOT NULL, content TEXT NOT NULL, uid TEXT NOT NULL,
            made TEXT NOT NULL, PRIMARY KEY (study_id, number)) WITHOUT ROWID""",
        # The laboratory's result and the reader's decision that the PACS was told.
        "ALTER TABLE deliveries ADD COLUMN state TEXT NOT NULL DEFAULT ''",
        "CREATE TABLE screened_before_sending (study_id TEXT PRIMARY KEY) WITHOUT ROWID",
        """INSERT INTO screened_before_sending SELECT study_id FROM first_screened
            WHERE made < (SELECT value FROM settings WHERE name = 'sending_since')""",
        "DELETE FROM settings WHERE name = 'sending_since'",
        # Deletions that were begun and are not finished.
        "CREATE TABLE erasures (id INTEGER PRIMARY KEY, targets TEXT NOT NULL)",
        # The kinds of finding that are present, parted by spaces, and whether a retake is advised.
        "ALTER TABLE results ADD COLUMN findings TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE results ADD COLUMN is_spoiled INTEGER NOT NULL DEFAULT 0",
        "UPDATE results SET findings = 'pneumonia' WHERE result ->> '$.pneumonia[1]' >= result ->> '$.pneumonia[2]'",
        # Other keys of a study: that of its instance UID and pixels, and the IDs of files that were saved again.
        "CREATE TABLE aliases (key TEXT PRIMARY KEY, study_id TEXT NOT NULL) WITHOUT ROWID",
        # The records of domain/people/records.py, each as JSON. `number` counts them as they are made.
        *(
            f"""CREATE TABLE {table} (
                number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, person_id TEXT NOT NULL, data TEXT NOT NULL)"""
            for table in _RECORD_TABLES
        ),
        *(f"CREATE INDEX {table}_of_person ON {table} (person_id)" for table in _RECORD_TABLES),
        "CREATE INDEX visits_by_date ON visits (data ->> 'date')",
        "CREATE INDEX tests_by_result ON tests (data ->> 'result')",
        "CREATE INDEX tests_by_specimen ON tests (lower(data ->> 'specimen'))",
        "CREATE INDEX pairs_of_other ON pairs (data ->> 'other_id')",
        """CREATE TABLE record_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT, person_id TEXT NOT NULL, kind TEXT NOT NULL,
            old TEXT NOT NULL, new TEXT NOT NULL, reader TEXT NOT NULL, made TEXT NOT NULL)""",
        "CREATE INDEX record_edits_of_person ON record_edits (person_id)",
        # For looking people up. `rank` is the person's `number`.
        """CREATE TABLE identifiers (
            key TEXT NOT NULL, rank INTEGER NOT NULL, name TEXT NOT NULL, person_id TEXT NOT NULL,
            PRIMARY KEY (key, rank)) WITHOUT ROWID""",
        "CREATE INDEX identifiers_by_name ON identifiers (key, name)",
        "CREATE INDEX identifiers_of_person ON identifiers (person_id)",
        "CREATE TABLE search_texts (person_id TEXT NOT NULL UNIQUE, text TEXT NOT NULL)",
        # What follows from the records: see cases.py.
        """CREATE TABLE cases (
            id INTEGER PRIMARY KEY AUTOINCREMENT, person_id TEXT NOT NULL UNIQUE, step INTEGER NOT NULL,
            since TEXT NOT NULL, causes TEXT NOT NULL, file_name TEXT NOT NULL, rank INTEGER NOT NULL)""",
        "CREATE INDEX cases_by_step ON cases (step, since, rank)",
        """CREATE TABLE study_states (
            id INTEGER PRIMARY KEY AUTOINCREMENT, study_id TEXT NOT NULL UNIQUE, person_id TEXT NOT NULL,
            visit_id TEXT NOT NULL, step INTEGER, reading TEXT NOT NULL, has_wrong_id INTEGER NOT NULL,
            is_spot_check INTEGER NOT NULL, is_unsure INTEGER NOT NULL, corrections TEXT NOT NULL,
            facts TEXT NOT NULL)""",
        "CREATE TABLE stale_cases (person_id TEXT PRIMARY KEY) WITHOUT ROWID",
        """CREATE TRIGGER result_stored AFTER INSERT ON results BEGIN
            INSERT OR IGNORE INTO stale_cases SELECT person_id FROM filings WHERE id = new.study_id; END""",
        # Studies that wait to be filed under a person, which also turns their older fields into records.
        "CREATE TABLE arrivals (study_id TEXT NOT NULL UNIQUE, is_carried_over INTEGER NOT NULL DEFAULT 0)",
        # Films that were labelled, and never screened, read or followed up, become a collection.
        """INSERT INTO arrivals SELECT study_id, 1 FROM sources
            WHERE study_id IN (SELECT study_id FROM results)
                OR study_id IN (SELECT study_id FROM annotations WHERE field IN ('reading', 'follow_up'))
                OR study_id NOT IN (
                    SELECT study_id FROM annotations WHERE field LIKE 'label:%' OR field IN ('mask', 'lesions'))
            GROUP BY study_id ORDER BY min(date), min(id)""",
    ),
)

STUDY_TABLES = (
    *("sources", "results", "overlays", "annotations", "edits", "masks", "first_screened"),
    *("deliveries", "revisions", "screened_before_sending", "aliases", "study_states", "arrivals"),
)
PERSON_TABLES = (*_RECORD_TABLES, "record_edits", "identifiers", "search_texts", "cases", "stale_cases")
