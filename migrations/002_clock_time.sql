-- Finds the records that were appended while `recordedtime` was ahead of the clock, for `asOf`. It is normally empty.
-- Only an outline can have this key: the names of attributes are in lower case, and a quote in a string is escaped.
create index events_clock_time on events (substring(leaf from '"clockTime":"([^"]+)"'), seq)
  where strpos(leaf, '"clockTime":"') > 0;
