"""The command line passes on a fit's refusals, and has flags for the options that they name."""

from pathlib import Path

from tests.io.test_workbook import workbook


def test_a_refusal_leads_to_the_flag_that_reads_the_file(run, dataset):
    Path("in.csv").write_text("note,n,price,mass\n=1+1,1,$10,5\nb,3,$30,7*\n")
    assert "strip" in run("fit", dataset.id, "in.csv", status=1).err
    run("fit", dataset.id, "in.csv", "--strip", "p", "--strip", "*")
    run("transform", dataset.id, "in.csv", "--output", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1] == "'=1+1,-1.0,-1.0,-1.0"


def test_a_workbook_is_read_from_the_named_sheet(run, dataset):
    Path("in.xlsx").write_bytes(workbook(Jan=[["v"], [1], [3]], Feb=[["v"], [9]]))
    run("fit", dataset.id, "in.xlsx", "--sheet", "Jan")
    run("transform", dataset.id, "in.xlsx", "--sheet", "Feb", "--output", "out.csv")
    assert Path("out.csv").read_text() == "v\n7.0\n"
