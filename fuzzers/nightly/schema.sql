-- Version 2 of state.sqlite. The findings themselves are the folders beside it.
-- A "target" is its name, with " on DEVICE" unless that is the CPU.
-- A table may be added within a version, since this runs on each opening.

CREATE TABLE IF NOT EXISTS runs (
  id INTEGER PRIMARY KEY,
  started TEXT NOT NULL,  -- UTC.
  finished TEXT,          -- Null unless its report was written.
  seed TEXT NOT NULL,     -- It may need all 64 bits.
  stridefuzz TEXT NOT NULL
);

-- Each release that a run used for a target.
CREATE TABLE IF NOT EXISTS environments (run INTEGER, target TEXT, release TEXT, device TEXT, PRIMARY KEY (run, target, release));

-- What each run that looked at a finding saw.
CREATE TABLE IF NOT EXISTS sightings (
  finding TEXT,
  run INTEGER,
  status TEXT NOT NULL,  -- new, still-failing, fixed or returned.
  count INTEGER NOT NULL,
  PRIMARY KEY (finding, run)
);

-- The latest verdict on a finding in each release.
CREATE TABLE IF NOT EXISTS verdicts (finding TEXT, release TEXT, verdict TEXT NOT NULL, PRIMARY KEY (finding, release));

-- Version 1 kept each finding's cause in these. A night now signs each finding as it replays it.
DROP TABLE IF EXISTS symptoms;
DROP TABLE IF EXISTS places;

CREATE TABLE IF NOT EXISTS coverage (target TEXT, point INTEGER, PRIMARY KEY (target, point)) WITHOUT ROWID;

-- `seconds` is all the time that has gone into fuzzing the target so far.
CREATE TABLE IF NOT EXISTS progress (target TEXT, run INTEGER, seconds REAL, coverage INTEGER, causes INTEGER);

PRAGMA user_version = 2;
