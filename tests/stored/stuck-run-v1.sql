BEGIN TRANSACTION;
CREATE TABLE calls (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, step INTEGER NOT NULL, parent INTEGER,
            tool TEXT NOT NULL, args TEXT NOT NULL, started REAL NOT NULL,
            ended REAL, effect TEXT, rule TEXT, outcome TEXT, message TEXT
        );
INSERT INTO "calls" VALUES(1,'fd94f4ea56',1,NULL,'read_file','{"path": "a.txt"}',1.79880293449430465695e+09,1.79880293449531769751e+09,'read','auto mode','ok',NULL);
INSERT INTO "calls" VALUES(2,'fd94f4ea56',2,NULL,'find_tools','{"query": "copy a file"}',1.79880293450564408301e+09,1.79880293450857949261e+09,'read','auto mode','ok',NULL);
CREATE TABLE events (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, at REAL NOT NULL, event TEXT NOT NULL
        );
INSERT INTO "events" VALUES(1,'fd94f4ea56',1.79880293434358716009e+09,'{"version": 1, "type": "started", "run": "fd94f4ea56", "task": "Copy a.txt to b.txt", "model": "anthropic:claude-opus-5-5", "base_url": "http://127.0.0.1:33195", "planner": null, "context_tokens": null, "plan": "none", "previous": null}');
INSERT INTO "events" VALUES(2,'fd94f4ea56',1.79880293449368166918e+09,'{"version": 1, "type": "replied", "run": "fd94f4ea56", "model": "anthropic:claude-opus-5-5", "text": "", "calls": [{"id": "toolu_33195_1_0", "name": "read_file", "args": {"path": "a.txt"}, "opaque": {}, "repairs": []}], "input_tokens": 11, "output_tokens": 7, "seconds": 0.006, "opaque": {"anthropic": [{"type": "thinking", "thinking": "", "signature": "440ee57b53e948d077f3ec0baf19de2acf130448dcfa24407cdaa993b18c69da"}]}, "cached_tokens": 6, "local": true}');
INSERT INTO "events" VALUES(3,'fd94f4ea56',1.7988029344941117763e+09,'{"version": 1, "type": "call_started", "run": "fd94f4ea56", "id": "toolu_33195_1_0", "tool": "read_file", "args": {"path": "a.txt"}}');
INSERT INTO "events" VALUES(4,'fd94f4ea56',1.79880293449556565282e+09,'{"version": 1, "type": "call_ended", "run": "fd94f4ea56", "id": "toolu_33195_1_0", "tool": "read_file", "outcome": "ok", "text": "first\n", "step": 1, "image": null}');
INSERT INTO "events" VALUES(5,'fd94f4ea56',1.79880293450221395495e+09,'{"version": 1, "type": "replied", "run": "fd94f4ea56", "model": "anthropic:claude-opus-5-5", "text": "", "calls": [{"id": "toolu_33195_2_0", "name": "find_tools", "args": {"query": "copy a file"}, "opaque": {}, "repairs": []}], "input_tokens": 11, "output_tokens": 7, "seconds": 0.004, "opaque": {"anthropic": [{"type": "thinking", "thinking": "", "signature": "9e0687a12a22dd8ec87265491bf2ab64225b092eea171ca020a2cbe5a6a49b1a"}]}, "cached_tokens": 6, "local": true}');
INSERT INTO "events" VALUES(6,'fd94f4ea56',1.79880293450247812263e+09,'{"version": 1, "type": "call_started", "run": "fd94f4ea56", "id": "toolu_33195_2_0", "tool": "find_tools", "args": {"query": "copy a file"}}');
INSERT INTO "events" VALUES(7,'fd94f4ea56',1.7988029345087702274e+09,'{"version": 1, "type": "call_ended", "run": "fd94f4ea56", "id": "toolu_33195_2_0", "tool": "find_tools", "outcome": "ok", "text": "You can now call:\ncopy_path: Copy a file or folder; `destination` is the copy''s whole path.\nui_choose_file: Enter a path in an open or save dialog, and confirm it.\nmove_files: Sort a folder''s files into subfolders `by` type or date, or move many by `rules` or a list of `moves`.\nsearch_files: Find the lines that match `pattern` in a folder and its subfolders.\nread_file: Read a text, PDF, DOCX or PPTX file, or some of its lines.", "step": 2, "image": null}');
INSERT INTO "events" VALUES(8,'fd94f4ea56',1.798802934526072979e+09,'{"version": 1, "type": "finished", "run": "fd94f4ea56", "outcome": "MODEL_ERROR", "text": "127.0.0.1:33195 answered HTTP 400: messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."}');
INSERT INTO "events" VALUES(9,'fd94f4ea56',1.79880293712584757802e+09,'{"version": 1, "type": "resumed", "run": "fd94f4ea56", "correction": "", "model": "anthropic:claude-opus-5-5", "base_url": "http://127.0.0.1:33195", "planner": null, "context_tokens": null}');
INSERT INTO "events" VALUES(10,'fd94f4ea56',1.79880293732952833171e+09,'{"version": 1, "type": "finished", "run": "fd94f4ea56", "outcome": "MODEL_ERROR", "text": "127.0.0.1:33195 answered HTTP 400: messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."}');
CREATE TABLE results (id TEXT PRIMARY KEY, at REAL NOT NULL, text BLOB NOT NULL);
CREATE TABLE runs (
            id TEXT PRIMARY KEY, way TEXT NOT NULL, workspace BLOB NOT NULL, mode TEXT NOT NULL,
            task TEXT NOT NULL, pid INTEGER NOT NULL, started REAL NOT NULL, ended REAL, outcome TEXT
        ) WITHOUT ROWID;
INSERT INTO "runs" VALUES('fd94f4ea56','run',X'2F7661722F746D702F6465736B68616E642D76312F776F726B7370616365','auto','Copy a.txt to b.txt',24283,1.79880293404660177233e+09,1.79880293733472156527e+09,'MODEL_ERROR');
CREATE TABLE undo_changes (
            id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, path BLOB NOT NULL, before TEXT, after TEXT,
            attributed INTEGER NOT NULL, lost INTEGER NOT NULL, visible INTEGER NOT NULL, origin BLOB,
            undone_by INTEGER
        );
CREATE TABLE undo_claims (name TEXT PRIMARY KEY, lender INTEGER, roots TEXT NOT NULL);
CREATE TABLE undo_entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT, workspace BLOB NOT NULL, run TEXT NOT NULL, step INTEGER,
            at REAL NOT NULL, heads TEXT NOT NULL, visible INTEGER NOT NULL, bytes INTEGER NOT NULL
        );
CREATE TABLE undo_expired (run TEXT PRIMARY KEY, at REAL NOT NULL);
CREATE TABLE undo_files (
            place BLOB NOT NULL, run TEXT NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (place, run)
        );
CREATE TABLE undo_jobs (workspace BLOB NOT NULL, run TEXT, step INTEGER, pid INTEGER, started REAL);
CREATE TABLE undo_uncovered (workspace BLOB PRIMARY KEY);
CREATE TABLE undo_work (claim TEXT, key TEXT, work TEXT NOT NULL, PRIMARY KEY (claim, key));
CREATE TABLE versions (area TEXT PRIMARY KEY, version INTEGER);
INSERT INTO "versions" VALUES('record',1);
INSERT INTO "versions" VALUES('events',1);
INSERT INTO "versions" VALUES('undo',1);
INSERT INTO "versions" VALUES('results',1);
CREATE INDEX runs_by_workspace ON runs (workspace, started);
CREATE INDEX calls_by_run ON calls (run, step)
        ;
CREATE INDEX events_by_run ON events (run, id)
        ;
CREATE INDEX undo_entries_by_run ON undo_entries (run);
CREATE INDEX undo_entries_by_workspace ON undo_entries (workspace, id);
CREATE INDEX undo_entries_by_age ON undo_entries (at);
CREATE INDEX undo_changes_by_entry ON undo_changes (entry);
CREATE INDEX undo_changes_by_path ON undo_changes (path);
CREATE INDEX undo_changes_by_undo ON undo_changes (undone_by) WHERE undone_by IS NOT NULL;
DELETE FROM "sqlite_sequence";
COMMIT;
