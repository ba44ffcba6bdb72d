import pytest

from foldline.errors import BadInput
from foldline.real2sim.cameras.marks import Mark, read_marks

HEADER = "camera,episode,frame,u,v,point,x,y,z\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (HEADER + "top,3,40,101.250,7,left_fingertips,,,\ntop,3,41,5,6,,-0.125,0.2,\n", "utf-8"),
        (
            "Camera;Episode;Frame;U (px);V (px);Point;X (m);Y (m);Notes\r\n"
            "top;3,0;40;101,250;7;Left fingertips;;;blurred\r\n"
            "top;03;41,00;5;6;-;\u22120,125;0,2;\r\n;;;;;;;;\r\n",
            "utf-16",
        ),
    ],
)
def test_marks_are_read_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "marks.csv").write_bytes(text.encode(encoding))
    same = {"camera": "top", "episode": "3", "height": None}
    assert read_marks(tmp_path / "marks.csv")[0] == [
        Mark(line=2, frame=40, pixel=(101.25, 7), point="left_fingertips", place=None, **same),
        Mark(line=3, frame=41, pixel=(5, 6), point="", place=(-0.125, 0.2), **same),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEADER, "no marks"),
        ("camera,episode,frame,x,y,point\ntop,1,2,3,4,a\n", "no column 'u'"),
        ("camera,episode,frame,u,v,point,x (mm),y (mm)\ntop,1,2,3,4,a,1,2\n", "in metres"),
        (HEADER + "top,1,2.5,3,4,a,,,\n", "line 2: frame is '2.5'"),
        (HEADER + "top,1,2,three,4,a,,,\n", "line 2: u is 'three'"),
        (HEADER + ",1,2,3,4,a,,,\n", "line 2: camera is blank"),
        (HEADER + "top,1,2,3,4,a,0.1,,\n", "only one of x and y"),
        (HEADER + "top,1,2,3,4,a,120,50,\n", "x is 120.*metres"),
        (HEADER + "top,1,2,3,4,,,,\n", "nothing says what"),
    ],
)
def test_a_faulty_table_is_refused_by_file_and_line(tmp_path, text, said):
    (tmp_path / "marks.csv").write_text(text)
    with pytest.raises(BadInput, match=f"marks.csv.*{said}"):
        read_marks(tmp_path / "marks.csv")
