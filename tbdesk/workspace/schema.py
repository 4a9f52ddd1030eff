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
)

STUDY_TABLES = ("sources", "results", "overlays", "annotations", "edits", "masks", "first_screened", "deliveries")
