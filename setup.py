from setuptools import find_packages, setup

setup(
    packages=find_packages(include=["fairseq_cls", "fairseq_cls.*", "files2rouge"]),
    package_data={"fairseq_cls": ["py.typed"]},
)
