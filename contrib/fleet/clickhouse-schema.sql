-- Run this on every shard of a cluster named pipespy: see pipespy-fleet(7).

CREATE DATABASE IF NOT EXISTS pipespy;

-- A row is a sample. Its frames are function names, outermost first. What is unknown is empty.
CREATE TABLE IF NOT EXISTS pipespy.samples_local
(
    host String,
    endpoint String,
    time DateTime('UTC'),
    pid UInt64,
    clock String,
    period_us UInt32,
    frames Array(String),
    state String,
    request String,
    route String,
    call_kind String,
    call_target String
)
ENGINE = MergeTree
PARTITION BY toDate(time)
ORDER BY (host, endpoint, time);

CREATE TABLE IF NOT EXISTS pipespy.samples AS pipespy.samples_local
ENGINE = Distributed(pipespy, pipespy, samples_local, cityHash64(host));

-- A row is a request, and its time is its start. Each window that saw a request adds a row for it,
-- so select with FINAL, which keeps the one with the highest version: the best known duration.
CREATE TABLE IF NOT EXISTS pipespy.requests_local
(
    host String,
    request String,
    route String,
    time DateTime('UTC'),
    duration_us UInt64,
    timing String,
    weight Float64,
    exact UInt8,
    status Nullable(UInt16),
    cpu_us Nullable(UInt64),
    peak_bytes Nullable(UInt64),
    version UInt64
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toDate(time)
ORDER BY (time, host, request);

CREATE TABLE IF NOT EXISTS pipespy.requests AS pipespy.requests_local
ENGINE = Distributed(pipespy, pipespy, requests_local, cityHash64(host));
