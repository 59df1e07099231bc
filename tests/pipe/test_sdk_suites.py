"""singer-sdk's standard tests for taps and targets."""

import pytest
from singer_sdk.testing import SuiteConfig, get_tap_test_class, get_target_test_class
from singer_sdk.testing.templates import AttributeTestTemplate

from tap_gitlab_st.tap import TapGitLab
from target_sensorsdata.target import TargetSensorsData
from tests.support.sandbox import TOKEN, GitLab, Sensors, World

pytestmark = [
    pytest.mark.filterwarnings("ignore:Fields in transformed catalog but not in records"),
    # Some fields, such as `closed_by`, are null in every row of the sample.
    pytest.mark.filterwarnings("ignore:No records were available to test"),
]

gitlab_server, sensors_server = GitLab(World.sample(count=3)), Sensors()


@pytest.fixture(autouse=True, scope="module")
def stand_ins():
    with gitlab_server, sensors_server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        # singer-sdk caches the first field's values, and would check those for every other field.
        cached = AttributeTestTemplate.non_null_attribute_values
        patch.setattr(AttributeTestTemplate, "non_null_attribute_values", property(cached.func))
        yield
    assert sensors_server.dropped == []


TestTap = get_tap_test_class(
    TapGitLab,
    config={
        "api_url": gitlab_server.url,
        "access_token": TOKEN,
        "groups": "acme",
        "url": f"{gitlab_server.url}/api/v4/projects",
        "stream_name": "endpoint",
        "schema": {"fields": {"id": "int", "archived": "boolean", "created_at": "timestamp"}},
    },
    suite_config=SuiteConfig(max_records_limit=None),
    parse_env_config=False,
)


class TestTarget(
    get_target_test_class(
        TargetSensorsData,
        config={
            "server_url": sensors_server.server_url,
            "ledger": "off",
            "stream": "*",
            "record_type": "events",
            "event_name": "Row",
            "time_column": "current_time()",
            "distinct_id_column": "'someone'",
        },
        parse_env_config=False,
    )
):
    # The SDK wants a SCHEMA without properties refused. Real taps send them, so it is accepted.
    test_target_invalid_schema = None
