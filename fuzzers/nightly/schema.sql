-- Version 1 of state.sqlite. The findings themselves are the folders beside it.
-- A "target" is its name, with " on DEVICE" unless that is the CPU.

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  started TEXT NOT NULL,  -- UTC.
  finished TEXT,          -- Null unless its report was written.
  seed TEXT NOT NULL,     -- It may need all 64 bits.
  stridefuzz TEXT NOT NULL
);

-- Each release that a run used for a target.
CREATE TABLE environments (run INTEGER, target TEXT, release TEXT, device TEXT, PRIMARY KEY (run, target, release));

-- What each run that looked at a finding saw.
CREATE TABLE sightings (
  finding TEXT,
  run INTEGER,
  status TEXT NOT NULL,  -- new, still-failing, fixed or returned.
  count INTEGER NOT NULL,
  PRIMARY KEY (finding, run)
);

-- The latest verdict on a finding in each release.
CREATE TABLE verdicts (finding TEXT, release TEXT, verdict TEXT NOT NULL, PRIMARY KEY (finding, release));

-- By these a failure is known as a finding without being reduced again.
CREATE TABLE symptoms (
  finding TEXT,
  kind TEXT,
  gist TEXT,
  before_inductor INTEGER,
  traits TEXT,  -- A JSON list.
  PRIMARY KEY (finding, kind, gist, before_inductor, traits)
);

CREATE TABLE coverage (target TEXT, point INTEGER, PRIMARY KEY (target, point)) WITHOUT ROWID;

-- `seconds` is all the time that has gone into fuzzing the target so far.
CREATE TABLE progress (target TEXT, run INTEGER, seconds REAL, coverage INTEGER, causes INTEGER);

PRAGMA user_version = 1;
