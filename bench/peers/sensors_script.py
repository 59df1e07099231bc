"""Sends Singer records as events with the official Python SDK: SERVER_URL BULK_SIZE."""

import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

from sensorsanalytics import BatchConsumer, SensorsAnalytics

client = SensorsAnalytics(BatchConsumer(sys.argv[1], int(sys.argv[2])))
zone = ZoneInfo("Asia/Shanghai")
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "RECORD":
        row = message["record"]
        properties = {
            k: row[k] for k in ("sku", "city", "price", "quantity", "paid", "note", "tags")
        }
        properties["shipped"] = datetime.fromisoformat(row["shipped"]).astimezone(zone)
        properties["$time"] = round(datetime.fromisoformat(row["at"]).timestamp() * 1000)
        client.track(row["user"], "Purchase", properties)
client.close()
