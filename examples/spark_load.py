"""Loads a DataFrame of orders as events. Needs the spark extra and Java."""

import json

from pyspark.sql import SparkSession

from target_sensorsdata.spark import SensorsDataSource

config = {
    "server_url": "http://127.0.0.1:8106/sa?project=default",
    "record_type": "events",
    "event_name": "OrderPaid",
    "time_column": "paid_at",
    "distinct_id_column": "customer",
    "property_fields": [{"source": "id", "target": "order_id"}],
    "time_free": True,
}
spark = SparkSession.builder.getOrCreate()
spark.dataSource.register(SensorsDataSource)
orders = spark.range(100).selectExpr(
    "id", "concat('c', id % 7) AS customer", "timestamp_seconds(1711423872 + id) AS paid_at"
)
writer = orders.write.format("sensorsdata").option("config", json.dumps(config))
writer.option("keys", "id").mode("append").save()
