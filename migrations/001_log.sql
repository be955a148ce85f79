-- One row a record. `leaf`, `salt` and `data` are the record, byte for byte as it was hashed.
-- `tag` and `seal` are MACs under the signing key: of the record, and of the commit that ends with it.
-- The other columns only serve filters, and can be worked out again from the leaf.
create table events (
  seq bigint primary key,
  time_ms bigint not null,
  identity uuid not null constraint events_identity unique,
  type text collate "C" not null,
  source text collate "C" not null,
  account text collate "C",
  run text collate "C",
  subject text collate "C",
  tag text collate "C",
  seal text collate "C",
  leaf text collate "C" not null,
  salt text collate "C",
  data text collate "C"
);

-- The planner's statistics hold sample values, which an erasure would not reach.
alter table events alter leaf set statistics 0, alter salt set statistics 0, alter data set statistics 0;

-- Filters on type, source and time go through the event-blocks projection, which keeps them off the write path.
create index events_account on events (account, seq) where account is not null;
create index events_run on events (run, seq) where run is not null;
create index events_subject on events (subject, seq) where subject is not null;

-- The hash of the `index`th run of 2 ^ `level` leaves, from level 5 up.
create table tree_nodes (
  level integer,
  index bigint,
  hash text collate "C" not null,
  primary key (level, index)
);

create function refuse_change() returns trigger language plpgsql as $$
begin
  raise exception 'Gatebook refuses this % on %: the log is append-only', tg_op, tg_table_name
    using errcode = 'insufficient_privilege';
end $$;

create trigger events_are_kept before delete or truncate on events
  for each statement execute function refuse_change();
create trigger tree_is_kept before update or delete or truncate on tree_nodes
  for each statement execute function refuse_change();

-- The one update is an erasure: it blanks `salt` and `data`, of records that a `data.erased` of its transaction lists.
create trigger only_content_goes
  before update of seq, time_ms, identity, type, source, account, run, subject, tag, seal, leaf on events
  for each statement execute function refuse_change();
create trigger content_only_goes before update on events
  for each row when (new.salt is not null or new.data is not null) execute function refuse_change();

create function require_erasure() returns trigger language plpgsql set search_path from current as $$
begin
  -- Canonical JSON ends with the list. It is cut out first, as jsonb refuses a reason that holds \u0000.
  if exists (select from blanked) and exists (
    select seq from blanked except
    select jsonb_array_elements_text(substring(data from '"seqs":(\[[0-9,]*\])}$')::jsonb)::bigint
    from events where subject = 'erasure:' and xmin = pg_current_xact_id()::xid
  ) then
    raise exception 'Gatebook refuses to blank a record that no data.erased lists: the log is append-only'
      using errcode = 'insufficient_privilege';
  end if;
  return null;
end $$;

create trigger erasure_is_recorded after update on events referencing new table as blanked
  for each statement execute function require_erasure();

-- "Always" holds under session_replication_role = replica too.
alter table events enable always trigger events_are_kept, enable always trigger only_content_goes,
  enable always trigger content_only_goes, enable always trigger erasure_is_recorded;
alter table tree_nodes enable always trigger tree_is_kept;

-- How far each projection has read. Projections make their own tables, as they can always be rebuilt.
create table projection_cursors (
  name text primary key,
  version integer not null,
  generation integer not null default 0,
  position bigint not null default 0,
  failure text
);

-- Has a row if `events` is only a copy of this stream in EventStoreDB. No instance may then append without the store.
create table system_of_record (stream text primary key);
