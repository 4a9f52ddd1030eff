"""The workspace's tables. The schema version is the number of migrations run; a released one never changes."""

APPLICATION_ID = 0x54424453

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
    ),
)

STUDY_TABLES = (
    *("sources", "results", "overlays", "annotations", "edits", "masks", "first_screened"),
    *("deliveries", "revisions", "screened_before_sending"),
)
