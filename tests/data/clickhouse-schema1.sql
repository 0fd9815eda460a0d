-- Run this on every shard of a cluster named pipespy: see pipespy-fleet(7).

CREATE DATABASE IF NOT EXISTS pipespy;

-- A row is a sample. Its frames are function names, outermost first.
CREATE TABLE IF NOT EXISTS pipespy.samples_local
(
    host String,
    endpoint String,
    time DateTime('UTC'),
    pid UInt64,
    clock String,
    period_us UInt32,
    frames Array(String)
)
ENGINE = MergeTree
PARTITION BY toDate(time)
ORDER BY (host, endpoint, time);

CREATE TABLE IF NOT EXISTS pipespy.samples AS pipespy.samples_local
ENGINE = Distributed(pipespy, pipespy, samples_local, cityHash64(host));
