"""Run by test_spark.py with CONFIG. One task fails once, after it has sent some of its rows."""

import json
import sys
import time
from pathlib import Path

from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

from target_sensorsdata.spark import SensorsDataSource

spark = (
    SparkSession.builder.master("local-cluster[2,1,1024]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.session.timeZone", "America/Los_Angeles")
    .config("spark.sql.execution.arrow.maxRecordsPerBatch", "500")
    .getOrCreate()
)
spark.dataSource.register(SensorsDataSource)
config, folder = json.loads(sys.argv[1]), Path.cwd()


@udf("boolean", useArrow=False)
def fail_once(number):
    task = TaskContext.get()
    if number % 3000 == 0:
        (folder / f"task-{task.partitionId()}-{task.attemptNumber()}").write_text(str(Path.cwd()))
    if (number, task.attemptNumber()) == (5900, 0):
        time.sleep(8)
        raise RuntimeError("a made-up failure")
    return True


orders = spark.range(0, 12_000, numPartitions=4).selectExpr(
    "id",
    "named_struct('name', concat('c', id % 7), 'vip', id % 2 = 0) AS customer",
    # 01:30 in the session's zone, on the night that it happens twice.
    "timestamp_millis(1730626200007 + id) AS at",
    "DATE'2024-03-26' AS due",
    "TIMESTAMP_NTZ'2024-03-26 11:31:12' AS local",
    "12345678901234567890.123456789BD AS total",
    "array('a', NULL, 'b') AS tags",
    "map('k', 1.5D) AS extra",
    "CAST(NULL AS double) AS nothing",
)


def save(frame):
    writer = frame.write.format("sensorsdata").option("config", json.dumps(config))
    writer.option("keys", "id").mode("append").save()


save(orders.filter(fail_once("id")))
save(orders.repartition(3))
try:
    save(orders.drop("at"))
except Exception as error:  # noqa: BLE001
    print(error)
