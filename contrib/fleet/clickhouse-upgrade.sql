-- For a database whose samples have no route column. Run this once on every shard, and then
-- clickhouse-schema.sql: see pipespy-fleet(7). It rewrites no data, and loaders may keep running.

ALTER TABLE pipespy.samples_local
    ADD COLUMN state String,
    ADD COLUMN request String,
    ADD COLUMN route String,
    ADD COLUMN call_kind String,
    ADD COLUMN call_target String;

ALTER TABLE pipespy.samples
    ADD COLUMN state String,
    ADD COLUMN request String,
    ADD COLUMN route String,
    ADD COLUMN call_kind String,
    ADD COLUMN call_target String;
