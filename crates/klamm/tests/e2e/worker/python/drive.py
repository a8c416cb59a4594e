"""Calls every method of kafka-connect-py on a worker. Arguments: its URL, a file and a topic."""

import sys
import time

from kafka_connect import KafkaConnect
from requests import HTTPError

url, file, topic = sys.argv[1:]
client = KafkaConnect(url)
SOURCE = "org.apache.kafka.connect.file.FileStreamSourceConnector"
config = {"name": "py", "connector.class": SOURCE, "file": file, "topic": topic}


def check(actual, expected):
    if actual != expected:
        raise AssertionError(f"{actual!r} is not {expected!r}")


def wait_for(read, expected):
    deadline = time.monotonic() + 60
    while (actual := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    check(actual, expected)


def states():
    status = client.list_connectors(expand="status").get("py", {}).get("status")
    return status and [each["state"] for each in [status["connector"], *status["tasks"]]]


def refusal(call, *arguments):
    try:
        call(*arguments)
    except HTTPError as error:
        return error.response.status_code
    return None


check(sorted(client.get_cluster_info()), ["commit", "kafka_cluster_id", "version"])
check(SOURCE in [plugin["class"] for plugin in client.list_connector_plugins()], True)
check(client.validate_connector_config(SOURCE, config)["error_count"], 0)
check(client.validate_connector_config(SOURCE, {**config, "tasks.max": 0})["error_count"], 1)

check(client.create_connector({"name": "py", "config": config})["config"], config)
check(refusal(client.create_connector, {"name": "py", "config": config}), 409)
wait_for(states, ["RUNNING", "RUNNING"])
check(client.list_connectors(state="running"), ["py"])
check(client.list_connectors(expand="info")["py"]["info"], client.get_connector("py"))
check(client.get_connector_config("py"), config)
check(client.get_connector_status("py")["type"], "source")
check(client.get_connector_task_status("py", 0)["state"], "RUNNING")
wait_for(lambda: client.list_connector_topics("py"), {"py": {"topics": [topic]}})

check(client.restart_connector("py"), None)
client.restart_connector_task("py", 0)
check(client.restart_connector("py", include_tasks=True)["tasks"][0]["state"], "RESTARTING")
wait_for(states, ["RUNNING", "RUNNING"])
client.restart_all_connectors(only_failed=True)

client.update_connector("py", {**config, "batch.size": 5})
wait_for(lambda: client.list_connector_tasks("py")[0]["config"].get("batch.size"), "5")
client.pause_all_connectors()
wait_for(states, ["PAUSED", "PAUSED"])
client.resume_all_connectors(state="paused")
wait_for(states, ["RUNNING", "RUNNING"])
client.stop_all_connectors(pattern="p.")
wait_for(states, ["STOPPED"])
client.reset_connector_topics("py")
wait_for(lambda: client.list_connector_topics("py"), {"py": {"topics": []}})

client.delete_all_connectors()
check(client.list_connectors(), [])
check(refusal(client.get_connector, "py"), 404)
