"""The address rule. Forbidden addresses go only to its pure checks; requests go only to this test's own servers."""

from ipaddress import ip_address

import pytest

from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.targets.addresses import AddressRefused, AddressRule

IN_A_POD, ON_A_LAPTOP = AddressRule.of("0.0.0.0"), AddressRule.of("127.0.0.1")
BODY = {"messages": [{"content": "q"}]}
NEVER = {
    "link-local": "169.254.169.254 169.254.0.1 fe80::1 ::ffff:169.254.169.254 ::169.254.169.254 64:ff9b::a9fe:a9fe "
    "::ffff:0:a9fe:a9fe 2002:a9fe:a9fe::1 2001:0:a00:1::5601:5601",
    "unspecified": "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0",
    "metadata": "100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 ::ffff:6464:64c8",
}


def url(host):
    return f"http://[{host}]/v1?x=hidden" if ":" in host else f"http://{host}/v1?x=hidden"


def allowed(check, *arguments):
    try:
        check(*arguments)
    except AddressRefused:
        return False
    return True


@pytest.mark.parametrize(("kind", "host"), [(kind, host) for kind, hosts in NEVER.items() for host in hosts.split()])
def test_some_addresses_are_refused_whatever_the_list_says(kind, host):
    for rule in (IN_A_POD, ON_A_LAPTOP, AddressRule.of("::1", ["0.0.0.0/0", "::/0", "model.test"])):
        with pytest.raises(AddressRefused, match=kind) as refusal:
            rule.check_url(url(host))
        assert "hidden" not in refusal.value.message
        with pytest.raises(AddressRefused, match=f"model.test resolves to .*{kind}"):
            rule.check_address("model.test", ip_address(host))


@pytest.mark.parametrize(
    "host",
    ["2852039166", "0xa9fea9fe", "0251.0376.43518", "169.254.169.254.", "fe80::1%25eth0", "Metadata.Google.Internal."],
)
def test_another_spelling_is_refused_too(host):
    assert not allowed(ON_A_LAPTOP.check_url, url(host))


@pytest.mark.parametrize("host", ["127.0.0.1", "127.9.9.9", "127.1", "::1", "::ffff:127.0.0.1", "a.LOCALHOST."])
def test_loopback_is_allowed_only_where_the_platform_listens_only_there(host):
    listening = ["127.0.0.1", "::1", "localhost", "0.0.0.0", "::", "", "10.0.0.1", "platform.test"]
    assert [on for on in listening if allowed(AddressRule.of(on).check_url, url(host))] == listening[:3]


@pytest.mark.parametrize("host", ["10.0.0.5", "fd00::5", "192.0.2.1", "64:ff9b::c000:201", "bot.team.svc", "metadata"])
def test_cluster_and_public_hosts_are_allowed_by_default(host):
    assert allowed(IN_A_POD.check_url, url(host))


@pytest.mark.parametrize(
    ("host", "address", "expected"),
    [
        ("api.test", "192.0.2.1", True),
        ("a.b.models.test", "192.0.2.1", True),
        ("other.test", "10.1.2.3", True),
        ("::ffff:10.1.2.3", "::ffff:10.1.2.3", True),
        ("models.test", "192.0.2.1", False),
        ("badmodels.test", "192.0.2.1", False),
        ("api.test.other.test", "192.0.2.1", False),
        ("10.2.0.1", "10.2.0.1", False),
        ("api.test", "127.0.0.1", False),
    ],
)
def test_a_list_allows_a_host_by_its_name_or_its_address(host, address, expected):
    rule = AddressRule.of("0.0.0.0", ["API.test", "*.models.test", "10.1.0.0/16"])
    assert allowed(rule.check_address, host, ip_address(address)) == expected


def test_a_name_is_refused_at_once_when_no_range_could_allow_it():
    assert not allowed(AddressRule.of("0.0.0.0", ["api.test"]).check_url, url("other.test"))
    assert allowed(AddressRule.of("0.0.0.0", ["10.0.0.0/8"]).check_url, url("other.test"))


@pytest.mark.parametrize("entry", ["*", "https://api.test", "api.test:443", "a.*.test", "10.0.0.1/8", "10.0.0", ""])
def test_a_malformed_entry_is_refused(entry):
    with pytest.raises(EvaluationError, match="--allow-host"):
        AddressRule.of("0.0.0.0", [entry])


async def test_the_address_that_a_name_resolves_to_is_checked(endpoint):
    by_name = endpoint.url.replace("127.0.0.1", "localhost")
    async with AddressRule.of("127.0.0.1", ["192.0.2.0/24"]).session() as session:
        with pytest.raises(AddressRefused, match=r"localhost resolves to .*--allow-host"):
            await session.post(by_name, json=BODY)
    assert endpoint.calls == []
    async with AddressRule.of("127.0.0.1", ["127.0.0.1"]).session() as session:
        assert (await session.post(by_name, json=BODY)).status == 200


async def test_a_redirect_is_checked(endpoint):
    endpoint.answer = lambda _: (307, "")
    async with AddressRule.of("127.0.0.1", ["localhost"]).session() as session:
        with pytest.raises(AddressRefused, match=r"127\.0\.0\.1 is not among"):
            await session.post(endpoint.url.replace("127.0.0.1", "localhost"), json=BODY)
    assert len(endpoint.calls) == 1


async def test_behind_a_proxy_the_host_is_checked_and_not_the_proxy(endpoint, judge):
    proxy, target = f"http://127.0.0.1:{endpoint.server_port}", judge.url.replace("127.0.0.1", "localhost")
    async with AddressRule.of("127.0.0.1", ["127.0.0.0/8"]).session(proxy=proxy) as session:
        with pytest.raises(AddressRefused, match="must be listed by name"):
            await session.post(target, json=BODY)
    async with AddressRule.of("127.0.0.1", ["localhost"]).session(proxy=proxy) as session:
        assert (await session.post(target, json=BODY)).status == 200
    assert [call.path for call in endpoint.calls] == [target]
    with pytest.raises(AddressRefused, match=r"resolves to .* loopback"):
        await IN_A_POD.check_proxied("localhost")
