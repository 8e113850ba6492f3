"""The newer public sets, with their layouts and without."""

import polars as pl
import pytest

import flowsieve as fs
from tests.readers.table_samples import feature_names

# Rows, rows labelled normal, kinds of attack, and the columns that are not features.
SETS = {
    "botiot-exfil.csv": (
        142,
        24,
        1,
        "stime saddr sport daddr srcid ltime seq smac dmac attack category subcategory",
    ),
    "cic2018-validation.csv": (180, 40, 14, "unnamed_1 timestamp label"),
    "cidds-head.csv": (
        18,
        8,
        1,
        "date_first_seen src_ip_addr src_pt dst_ip_addr class attacktype attackid "
        "attackdescription",
    ),
    "hikari-simple.csv": (
        24,
        0,
        1,
        "unnamed_1 unnamed_0 uid originh originp responh traffic_category label",
    ),
    "nf-botiot-v2.csv.gz": (
        278_781,
        1285,
        4,
        "ipv4_src_addr l4_src_port ipv4_dst_addr label attack dataset",
    ),
    "rt-iot2022-every-20th.csv.gz": (6156, 626, 9, "unnamed_1 id.orig_p attack_type"),
    "toniot-modbus.csv.gz": (51_106, 35_000, 5, "ts date time label type"),
    "westermo-left.zip": (
        8533,
        4025,
        7,
        "saddress raddress smacs rmacs sips rips startdate enddate start end startoffset "
        "endoffset it_b_label it_m_label nst_b_label nst_m_label",
    ),
    "wustl-ehms.csv.gz": (
        16_318,
        14_272,
        2,
        "srcaddr dstaddr sport srcmac dstmac packet_num attack_category label",
    ),
}
EDGE = (
    "frame.time ip.src_host ip.dst_host arp.dst.proto_ipv4 arp.src.proto_ipv4 udp.stream "
    "icmp.transmit_timestamp tcp.srcport attack_label attack_type"
)
SETS |= {"edge-mitm.csv.gz": (1229, 0, 1, EDGE), "edge-osfp.csv.gz": (1001, 0, 1, EDGE)}
# What only the publishers can say.
WITHOUT_LAYOUT = {
    "rt-iot2022-every-20th.csv.gz": {"normal": ["MQTT_Publish", "Thing_Speak", "Wipro_bulb"]},
    "westermo-left.zip": {"label": "NST_B_Label"},
}


def varying(records):
    return [name for name in feature_names(records) if records.table[name].n_unique() > 1]


@pytest.mark.parametrize("name", SETS)
def test_a_set_is_read_whole_with_its_layout_or_without(data, name):
    rows, normal, kinds, left_out = SETS[name]
    records = fs.read(path := data / "tables" / name)
    assert records.schema.format != "table"
    assert (len(records), (~records.is_attack).sum()) == (rows, normal)
    assert records.meta["label"].filter(records.is_attack).n_unique() == kinds
    assert set(records.table.columns) - set(feature_names(records)) == set(left_out.split())
    general = fs.read(path, input_format="table", **WITHOUT_LAYOUT.get(name, {}))
    assert varying(general) == varying(records)
    assert general.meta["row", "time", "label"].equals(records.meta["row", "time", "label"])
    assert general.schema.source_host == records.schema.source_host


@pytest.mark.parametrize(
    ("name", "leaks"),
    [
        ("tables/wustl-ehms.csv.gz", "sport packet_num attack_category"),
        ("tables/westermo-left.zip", "start end startoffset endoffset nst_m_label"),
        ("tables/botiot-exfil.csv", "stime ltime seq sport category subcategory"),
        ("tables/toniot-modbus.csv.gz", "ts date time type"),
        ("unsw-nb15/UNSW_NB15_testing-set.csv.gz", "id attack_cat"),
        ("kdd99/corrected.gz", ""),
        ("cic/2017-thursday-webattacks-sample.csv.gz", ""),
    ],
)
def test_values_alone_tell_a_sets_leaks_from_its_measurements(data, name, leaks):
    records = fs.read(data / name)
    real = [*feature_names(records), *leaks.split()]
    hidden = records.table.select(pl.col(old).alias(f"c{at}") for at, old in enumerate(real))
    hidden = hidden.with_columns(label=records.is_attack)
    read = fs.read(hidden, input_format="table")
    shuffled = fs.read(
        hidden.sample(min(len(hidden), 20_000), shuffle=True, seed=0), input_format="table"
    )
    assert set(feature_names(read)) <= set(feature_names(shuffled))
    assert [real[int(name[1:])] for name in feature_names(read)] == feature_names(records)
