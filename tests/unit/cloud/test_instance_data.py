"""Templates and `--provider-id auto`, on instance data shaped as each of cloud-init's data sources writes it."""

import pytest

from joinctl.cloud.instance_data import read_instance_data
from joinctl.cloud.providers import provider_id
from joinctl.cloud.templates import fill, has_template
from joinctl.errors import InputError, Source

FLAG = Source("--node-label")
UUID = "0b1c2d3e-aaaa-4bbb-8ccc-0123456789ab"
SCALE_SET = "providers/Microsoft.Compute/virtualMachineScaleSets/Pool/virtualMachines/3"


def machine(cloud, instance_id, zone=None, dmi=None, **meta_data):
    standard = {"cloud_name": cloud, "instance_id": instance_id, "availability_zone": zone, "region": None}
    return {"v1": standard, "ds": {"meta_data": meta_data}, "dmi": dmi or {}}


def gce(hostname):
    return machine("gce", "4711", "europe-west1-b", **{"local-hostname": hostname})


EC2 = {
    "v1": {"instance_id": "i-0abc", "local_hostname": "ip-10-0-0-5", "region": None, "odd": "{instance_id}\\1"},
    "ds": {"meta-data": {"local-ipv4": "10.0.0.5", "local-hostname": "ip-10-0-0-5.ec2.internal", "ips": [{"n": 0}]}},
    "merged_cfg": "redacted for non-root user",
}


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("x://{instance_id}/{instance-id}", "x://i-0abc/i-0abc"),
        ("{local_hostname}", "ip-10-0-0-5"),
        ("{ds.meta_data.local_hostname}", "ip-10-0-0-5.ec2.internal"),
        ("{local_ipv4}", "10.0.0.5"),
        ("{ips.0.n}", "0"),
        ("{odd}", "{instance_id}\\1"),
    ],
)
def test_placeholders_are_filled_once(text, filled):
    assert has_template(text)
    assert fill(text, EC2, FLAG) == filled


@pytest.mark.parametrize("text", ["{{ instance_id }}", "{{instance_id}}", "${instance_id}", "{}", '{"a": 1}', "{a,b}"])
def test_other_braces_stay(text):
    assert not has_template(text)
    assert fill(text, EC2, FLAG) == text


def test_every_missing_value_is_named_with_those_that_exist():
    with pytest.raises(InputError) as caught:
        fill("{region}-{instanceid}-{merged_cfg}-{ips}", EC2, FLAG)
    empty, misspelt, redacted, branch = caught.value.problems
    assert "{region}" in empty.cause
    assert "local_ipv4" in empty.detail[0]
    assert "{instance_id}" in misspelt.fix
    assert redacted.source == FLAG
    assert "{ips.0.n}" in branch.fix


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (machine("aws", "i-0abc", "us-west-2-lax-1a"), "aws:///us-west-2-lax-1a/i-0abc"),
        (gce("web-1.europe-west1-b.c.shop-7.internal"), "gce://shop-7/europe-west1-b/web-1"),
        (gce("web-1.c.shop-7.internal"), "gce://shop-7/europe-west1-b/web-1"),
        (
            machine("azure", UUID, imds={"compute": {"resourceId": f"/subscriptions/A/resourceGroups/G/{SCALE_SET}"}}),
            f"azure:///subscriptions/a/resourceGroups/g/{SCALE_SET}",
        ),
        (machine("hetzner", "42"), "hcloud://42"),
        (machine("akamai", "42"), "linode://42"),
        (machine("digitalocean", "42"), "digitalocean://42"),
        (machine("configdrive", "42", dmi={"sys_vendor": "DigitalOcean"}), "digitalocean://42"),
        (machine("openstack", UUID), f"openstack:///{UUID}"),
        (machine("configdrive", UUID, dmi={"product_name": "OpenStack Nova"}), f"openstack:///{UUID}"),
    ],
)
def test_auto_gives_the_controllers_format(data, expected):
    assert provider_id(data) == expected


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (machine("aws", "i-0abc"), "no availability_zone"),
        (gce("web.example.com"), "no project"),
        (gce("web-1.c.shop.example.com.internal"), "domain-scoped"),
        (machine("azure", UUID), "resourceId"),
        (machine("hetzner", "iid-datasource"), "not of the form"),
        (machine("configdrive", UUID), "several clouds"),
        (machine("configdrive", UUID, dmi={"sys_vendor": "DigitalOcean"}), "not of the form"),
        (machine("vultr", "42"), "'vultr'"),
        ({}, "'unknown'"),
    ],
)
def test_auto_does_not_guess(data, reason):
    with pytest.raises(InputError, match=reason) as caught:
        provider_id(data)
    assert caught.value.code == "ProviderIDUnknown"


def test_the_data_comes_from_disk(tmp_path):
    path = tmp_path / "instance-data.json"
    with pytest.raises(InputError, match="does not exist"):
        read_instance_data(path, tmp_path)
    for broken in (b"[]", b"{", b"\xff"):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="not a JSON object"):
            read_instance_data(path, tmp_path)
    path.write_text('{"v1": {"cloud_name": "configdrive", "instance_id": "42"}}')
    (tmp_path / "sys_vendor").write_text("DigitalOcean\n")
    assert provider_id(read_instance_data(path, tmp_path)) == "digitalocean://42"
